"""Mining by surprise: chronicles that recur far more often than their types would by chance."""
