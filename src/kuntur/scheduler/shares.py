"""What each submitter of a group would have if the pool could be shared out afresh."""

from kuntur.scheduler.accounts import Account


def fair_shares(total: float, demands: dict[Account, float]) -> dict[Account, float]:
    """In inverse ratio to priority; what one does not want goes to the others."""
    shares = {}
    remaining = sorted(demands, key=lambda account: demands[account] * account.priority, reverse=True)
    # Summed from the far end, as priorities span so many digits that subtracting would lose the small ones.
    inverse_sums = [0.0]
    for account in remaining:
        inverse_sums.append(inverse_sums[-1] + 1 / account.priority)
    while remaining:
        account = remaining.pop()
        shares[account] = min(demands[account], total / account.priority / inverse_sums.pop())
        total -= shares[account]
    return shares
