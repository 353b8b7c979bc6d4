"""Joint detection of the SOI and an interferer, by expectation propagation.

Each signal has a model. It is given the mixture less the other's estimate, with the uncertainty of
that estimate, and returns its own. Any interferer model pairs with any SOI model.
"""
