"""The cost of generalised LVQ (Sato and Yamada 1995) and its gradients, under the squared distance |Ω(x - w)|².

Ω is a square matrix (Schneider, Biehl and Hammer 2009), or one row that holds a diagonal (Hammer and Villmann 2002).
"""

from learners.compiled import Array, inner, outlined
from learners.dense import dot
from learners.probability import sigmoid


@inner
def relative_distance(own: float, rival: float) -> float:
    """From -1 to 1, and negative where the example's own class is nearer."""
    return (own - rival) / (own + rival) if own + rival > 0 else 0.0


@inner
def cost(own: float, rival: float, steepness: float) -> float:
    return sigmoid(steepness * relative_distance(own, rival))


@inner
def cost_slopes(own: float, rival: float, steepness: float) -> tuple[float, float]:
    """The cost's derivatives by the two squared distances."""
    value, total = cost(own, rival, steepness), own + rival
    factor = 2 * steepness * value * (1 - value) / total
    return factor * (rival / total), -factor * (own / total)


@outlined
def project(metric: Array, vector: Array, image: Array) -> None:
    """Multiply by Ω."""
    if len(metric) == 1:
        for place in range(len(vector)):
            image[place] = metric[0, place] * vector[place]
    else:
        for row in range(len(metric)):
            image[row] = dot(metric[row], vector)


@outlined
def point_gradient(metric: Array, image: Array, point_image: Array, gradient: Array) -> None:
    """Write the squared distance's gradient by the prototype."""
    if len(metric) == 1:
        for place in range(len(image)):
            gradient[place] = 2 * (point_image[place] - image[place]) * metric[0, place]
    else:
        gradient[:] = 0
        for row in range(len(metric)):
            difference = 2 * (point_image[row] - image[row])
            for place in range(len(image)):
                gradient[place] += difference * metric[row, place]


@outlined
def add_metric_gradient(
    total: Array, factor: float, vector: Array, image: Array, point: Array, point_image: Array
) -> None:
    """Add `factor` times the squared distance's gradient by Ω."""
    if len(total) == 1:
        for place in range(len(vector)):
            total[0, place] += 2 * factor * (image[place] - point_image[place]) * (vector[place] - point[place])
    else:
        for row in range(len(total)):
            difference = 2 * factor * (image[row] - point_image[row])
            for place in range(len(vector)):
                total[row, place] += difference * (vector[place] - point[place])
