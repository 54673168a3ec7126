"""The predictive controller, which plans caps, the GPU floor and site storage together."""
