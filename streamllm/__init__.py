"""Local Linear Maps and kernel functions that learn inside real-time control loops."""
