"""Local Linear Maps: networks of gated local linear units."""
