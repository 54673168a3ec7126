"""The stores in a rack: its capacitor tray and its battery."""
