# Draws whole sets of weights, and keeps the best.
name: random_search
candidates: 15  # for each minibatch, beside the weights kept so far
scale: 4.0  # a weight's spread is scale / sqrt(inputs)
