# A table with a row for each sample. Each null is worked out from the file.
name: csv
label: null  # the label column's name, or its number from 0
header: null  # true or false
decimal: null  # point or comma
ignore: null  # columns to leave out: one, or a [list]
categorical: null  # columns of numbers to read as categories
features: null  # columns to keep, though they look like ids, times or free text
form: null  # table, or picture for rows of pixels
group: null  # a column whose groups stay on one side of the split
test_path: null  # a second table, to test on
batch_size: auto
