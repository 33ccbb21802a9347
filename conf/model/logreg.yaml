name: logreg
one_output: true  # for two classes; false gives each an output of its own
