"""From a config to calls of the public functions. No statistics live here."""
