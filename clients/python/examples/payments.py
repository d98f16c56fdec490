"""Stands in for a payment service: each refund is a line in refunds.txt."""


def refund(order: str, cents: int) -> str:
    with open("refunds.txt", "a", encoding="utf-8") as refunds:
        print(order, cents, file=refunds)
    return f"Refunded {cents} cents of {order}."
