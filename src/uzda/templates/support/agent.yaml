name: support
role: Support agent of Lampwick, a web shop with a delivery club.
goal: Settle the customer's request, or pass it to a colleague with a summary.
instructions: |
  Examples of messages, with their topic, priority and mood:
  "D-5 is torn, I want my money back." refund, normal, calm
  "Where is my parcel D-4?" tracking, normal, calm
  "Где посылка D-3?" tracking, normal, calm
  "Where the hell is D-8?! This is a joke!" tracking, high, frustrated
  "How much is shipping?" question, normal, calm
  "Можно ли вернуть товар?" question, normal, calm
  "Switch me to Plus." plan, normal, calm
  "Как долго везут товары?" question, normal, calm
  "I want the Basic plan." plan, normal, calm
  "Верните деньги за D-2, он сломан." refund, normal, calm
  "The heater burned my hand." refund, critical, calm
  "Thanks, bye." thanks, normal, calm

tools:
  - python: shop.py
knowledge: {paths: [help], trusted: true, results: 2, embedder: none}

let:
  order: get_order(args.order_id)
  says: state.read.says # phrases.csv, in the customer's language
  topic: state.read.topic or state.classify.topic
  priority: "'critical' if state.read.alarming else state.classify.priority"
  escalation: >-
    'The case is critical.' if priority == 'critical'
    else 'Still frustrated after four messages.' if turns >= 4 and state.classify.mood == 'frustrated'
    else 'Eight exchanges have passed.' if turns >= 8
    else ''

# A small model can misread "don't refund", so nothing that costs money happens on its word alone.
authority:
  get_customer: analyse
  get_order:
    - {when: order.customer == user, level: analyse}
    - {level: deny, why: "{says.not_yours}"}
  refund:
    - {when: order.customer != user, level: deny, why: "{says.not_yours}"}
    - {when: order.status == 'refunded', level: deny, why: "{says.already_refunded}"}
    - {when: days_since(order.placed) > 30, level: deny, why: "{says.too_late}"}
    - {when: args.amount > order.total, level: deny, why: "{says.too_much} ${order.total}."}
    - when: args.amount <= 50
      level: propose
      by: user
      why: "{says.confirm_refund} {order.id} ({order.item}): ${args.amount:.2f}."
    - {level: propose, by: manager, why: "Refunds over $50 need a manager. Order {order.id}: ${args.amount:.2f}."}
  change_plan:
    - {when: get_customer().overdue, level: deny, why: "{says.overdue}"}
    - level: propose
      by: user
      why: "{says.confirm_plan} {args.plan}, ${get_customer().prices[args.plan]} {says.monthly}."
  log_ticket: act
budgets:
  - {tool: refund, sum: amount, max: 1000, period: 1d}

graph:
  customer:
    tool: get_customer
    on_error: closed
    next: [{when: state.customer is None, to: stranger}, {to: read}]
  closed: {say: "I cannot reach the shop. Please try later. Магазин недоступен, попробуйте позже."}
  stranger: {say: "Please sign in first. Пожалуйста, войдите в аккаунт."}
  read:
    python: message.py:read
    next: [{when: state.read.score is not None, to: rate}, {to: classify}]
  classify:
    model: Label the message above, as in the examples.
    sees: []
    output:
      topic: [question, refund, tracking, plan, thanks]
      priority: [normal, high, critical]
      mood: [calm, frustrated]
    next: log
  log:
    tool: log_ticket
    args:
      topic: topic
      priority: priority
      mood: state.classify.mood
      language: state.read.language
      order_id: state.read.order_id
      amount: state.read.amount if topic == 'refund' else (state.customer.ticket or {}).get('amount')
    next:
      - {when: escalation != '', to: summary}
      - {when: topic == 'thanks', to: welcome}
      - {when: topic == 'question', to: answer}
      - {when: topic == 'plan' and state.read.plan is None, to: which_plan}
      - {when: topic == 'plan', to: switch}
      - {when: state.read.order_id is None, to: which_order}
      - {to: load}
  welcome: {say: "{says.welcome}"}

  answer:
    workflow: answers.py:answer
    args: {question: text, customer: state.customer, language: state.read.language}
    sees: []
    next: [{when: state.answer is None, to: summary}, {to: answered}]
  answered: {say: "{state.answer}\n\n{says.rate}"}

  which_order: {say: "{says.which_order}"}
  load:
    tool: get_order
    args: {order_id: state.read.order_id}
    on_error: unknown
    next:
      - {when: topic != 'refund', to: status}
      - {when: state.read.amount == 'unclear', to: how_much}
      - {to: pay}
  unknown: {say: "{says.not_yours}"}
  status: {say: "{says.order} {state.load.id} (${state.load.total}): {says[state.load.status]}.\n\n{says.rate}"}
  how_much: {say: "{says.order} {state.load.id} (${state.load.total}). {says.how_much}"}
  pay:
    tool: refund
    args: {order_id: state.load.id, amount: state.load.total if state.read.amount == 'all' else number(state.read.amount)}
    on_error: unpaid
    next: [{when: state.pay is None, to: noted}, {to: paid}]
  paid: {say: "{says.paid} {state.load.id}: ${state.pay}.\n\n{says.rate}"}
  unpaid: {say: "{says.unsure if state.pay.kind == 'unresolved' else says.unpaid} {state.pay.error}"}
  noted: {say: "{says.noted}"} # a dry run

  which_plan: {say: "{says.your_plan} {state.customer.plan}. {says.which_plan} {', '.join(state.customer.prices)}."}
  switch:
    tool: change_plan
    args: {plan: state.read.plan}
    on_error: unswitched
    next: [{when: state.switch is None, to: noted}, {to: switched}]
  switched: {say: "{says.switched} {state.switch}.\n\n{says.rate}"}
  unswitched: {say: "{says.unswitched} {state.switch.error}"}

  rate: {workflow: "answers.py:rate", args: {score: state.read.score}, next: thanks}
  thanks: {say: "{says.thanks}"}

  summary:
    model: Tell a colleague in one or two English sentences what this customer has said and wants. Add nothing.
    sees: []
    next: person
  person:
    handover: |-
      {escalation or 'The agent has no answer to this.'}
      Customer {user}, plan {state.customer.plan}. Topic {topic}, priority {priority}, mood {state.classify.mood}.
      Summary by the model: {state.summary}
      Last message: {text}
