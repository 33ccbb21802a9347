"""From files to samples. Imports torch only for torchvision's datasets."""
