# A folder of IDX files named like MNIST's, or one file of images.
name: idx
batch_size: auto
