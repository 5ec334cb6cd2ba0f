"""The expert where there are scenarios: it forecasts the others, and passes what is in its way."""
