# Makes small random changes, and keeps the best one if the loss falls.
name: hill_climb
candidates: 15  # for each minibatch, beside the weights kept so far
scale: 0.15  # how far a change moves a unit's z; the schedule shrinks it
