# A table with a row for each sample. Each null is worked out from the file.
name: csv
label: null  # the label column's name, or its number from 0
header: null  # true or false
decimal: null  # point or comma
batch_size: auto
