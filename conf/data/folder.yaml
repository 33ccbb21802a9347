# A folder for each class, with or without train, val and test folders above them.
name: folder
size: 64  # longer sides are shrunk to this
batch_size: auto
