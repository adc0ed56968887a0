model: {max_length: 4096}
optimizer: {name: adamw, lr: 2.0e-5, weight_decay: 0.01}
epochs: 1
resume: null
