"""Running totals of amounts that are nearly always whole."""


def without_drift(total: float, places: int = 6) -> float:
    """Fractions that are added and taken away must leave no trace. Rounding is slow, so whole totals skip it."""
    return round(total, places) if total % 1 else total
