"""Pictures: neutral descriptions, and the formats that they are written in."""
