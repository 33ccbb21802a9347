# A folder of IDX files named like MNIST's, or one file of images.
name: idx
path: null
batch_size: auto
