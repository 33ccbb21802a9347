# Letters A to J in many fonts.
name: notmnist
