"""A local page on which to draw digits and watch a network read them."""
