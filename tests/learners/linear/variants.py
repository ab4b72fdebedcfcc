VARIANTS = {
    "linear": [
        *({"loss": loss} for loss in ("hinge", "logistic", "squared")),
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "loss": "hinge"},
        *({"optimizer": name} for name in ("momentum", "nesterov", "adadelta", "ftrl", "sag", "newton", "ftl")),
        {"optimizer": "ftl", "loss": "hinge"},
        {"batch_size": 3, "interactions": (("x0", "x4"), ("x4", "x5"))},
    ]
}
NOT_APPLICABLE = {
    ("linear-ftl-hinge-binary", "test_learns_from_strings_alone"): "its leader is a mean, which need not separate",
}
