"""Charts, which the dashboard shares, and the HTML pages that hold them."""
