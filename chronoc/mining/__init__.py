"""Finding chronicles, episodes, rules and common windows in logs."""
