"""The embodied emotion classifier (EEC): input, network, training, export and inference."""
