from itertools import product

VARIANTS = {
    "linear": [
        {"loss": loss, "optimizer": optimizer}
        for loss, optimizer in product(("hinge", "logistic", "squared"), ("sgd", "adagrad"))
    ]
}
