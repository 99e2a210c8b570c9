"""How a reason writes its numbers."""


def rows(count: float) -> str:
    return f"{count:,.0f} row{'s' * bool(count != 1)}"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.0%}" if 0.095 <= share <= 0.99 else f"{share:.1%}".replace(".0%", "%")
