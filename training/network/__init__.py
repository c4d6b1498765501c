"""The trainer that every shipped network shares: data, augmentation, U-Net, loop and export."""
