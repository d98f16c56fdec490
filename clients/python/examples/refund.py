import payments
from countersign import Countersign, Waiting

countersign = Countersign()


@countersign.guard("refund", id="ticket")
def refund(ticket: str, order: str, cents: int) -> str:
    return payments.refund(order, cents)


try:
    print(refund("T-17", "ord_1001", 4250))
except Waiting as waiting:
    print(waiting.action)
