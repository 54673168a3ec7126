"""The plant: workload, electrical and cooling models, and the signals that cross its edge."""
