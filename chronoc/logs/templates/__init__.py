"""Templates for free text: learning them, naming them, and fitting messages to them."""
