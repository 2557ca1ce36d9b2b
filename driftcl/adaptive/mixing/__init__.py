"""How far to trust each forecast, learnt from forecasts as they were issued."""
