# yaml-language-server: $schema=../../docs/agent.schema.json
role: Support agent of a small web shop.
goal: Settle the customer's request about an order.

tools:
  - python: shop.py

let:
  order: get_order(args.order_id)

authority:
  get_order:
    - {when: order.customer == user, level: analyse}
    - {level: deny, why: Not this customer's order.}
  refund:
    - {when: order.customer != user, level: deny, why: Not this customer's order.}
    - {when: order.refunded > 0, level: deny, why: It has already been refunded.}
    - {when: args.amount > order.total, level: deny, why: "Only ${order.total} was paid."}
    - {when: args.amount <= 50, level: act}
    - {level: propose, by: manager, why: Refunds over $50 need a manager.}

# The model says what the customer wants. Code finds the numbers and words every statement about money.
graph:
  read: {python: message.py:read, next: classify}
  classify:
    model: |
      What does the customer's message ask for?
      refund: their money back
      status: where an order is, or what is in it
      other: anything else
    output: {topic: [refund, status, other]}
    next:
      - {when: state.classify.topic == 'other', to: person}
      - {when: state.read.order_id is None, to: which}
      - {to: load}
  which: {ask: Please give the number of one order., next: read}
  load:
    tool: get_order
    args: {order_id: state.read.order_id}
    on_error: not_yours
    next:
      - {when: state.classify.topic == 'status', to: status}
      - {when: state.read.plain, to: pay}
      - {to: confirm}
  confirm:
    ask: Shall I refund ${state.read.amount or state.load.total} for order {state.load.id}? Please say yes or no.
    next:
      - {when: "text.lower().strip(' .!') in ('yes', 'y', 'yes please', 'да')", to: pay}
      - {to: status}
  pay:
    tool: refund
    args: {order_id: state.load.id, amount: state.read.amount or state.load.total}
    on_error: unpaid
    next: paid
  paid: {say: "{state.pay or 'Your refund has been noted.'}"}
  unpaid: {say: "I could not refund order {state.load.id}. {state.pay.error}"}
  status: {say: "Order {state.load.id} ({state.load.item}, ${state.load.total}) is {state.load.status}."}
  not_yours: {say: "I cannot find order {state.read.order_id} among yours."}
  person: {handover: "This is not about an order: {text}"}
