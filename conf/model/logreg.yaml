name: logreg
