"""What a team would otherwise run. A peer with a `.txt` of requirements runs in its own environment.

So nothing here imports the product.
"""
