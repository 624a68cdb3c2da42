# yaml-language-server: $schema=../../docs/agent.schema.json
role: Support agent of a small web shop.
goal: Settle the customer's request about an order.
instructions: |
  Examples of messages and their topics:
  "Has D-3 left the warehouse?" tracking
  "D-5 is torn, I want to be paid back." refund
  "Do you sell gift cards?" unrelated
  "Don't send money, just say where it is." tracking
  "Still waiting for D-8." tracking
  "Tell me a joke." unrelated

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
  classify:
    model: What is the topic of this message?
    output: {topic: [refund, tracking, unrelated]}
    next: read
  read:
    python: message.py:read
    next:
      - {when: state.classify.topic == 'unrelated', to: person}
      - {when: state.read.order_id is None, to: which}
      - {to: load}
  which: {ask: Please give the number of one order., next: classify}
  load:
    tool: get_order
    args: {order_id: state.read.order_id}
    on_error: not_yours
    next:
      - {when: state.classify.topic == 'tracking', to: status}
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
  status: {say: "Order {state.load.id} ({state.load.item}, ${state.load.total}, to {state.load.address}) is {state.load.status}."}
  not_yours: {say: "I cannot find order {state.read.order_id} among yours."}
  person: {handover: "This is not about an order: {text}"}
