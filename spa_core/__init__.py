"""Next-action predictors, and the means to choose between them."""
