"""Pictures: diagrams as plain data, and the code that writes them as images or text."""
