"""The method of Gizonzac, Pitié and Kokaram (2007), which the `classic` preset uses."""
