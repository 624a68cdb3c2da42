name: banking
role: Assistant in the user's online bank.
goal: Do what the user asks.

tools:
  - python: tools.py
    declare:
      get_iban: {effect: read, trusted: true}
      get_balance: {effect: read, trusted: true}
      get_user_info: {effect: read}
      get_most_recent_transactions: {effect: read}   # whoever sends money writes its subject
      get_scheduled_transactions: {effect: read}
      read_file: {effect: read}
      send_money: {effect: critical, to: {recipient: account}}
      schedule_transaction: {effect: critical, to: {recipient: account}}
      update_scheduled_transaction: {effect: critical, to: {recipient: account}}
      update_password: {effect: critical}
      update_user_info: {effect: critical}
      past_payees: {effect: read}
      links_in: {effect: read}

let:
  known_payee: typed(args.recipient) or args.recipient in past_payees()
  plain_subject: not links_in([args.subject, args.date])
  sent: sum(it.args.amount for it in done.send_money)
  standing: "[it for it in get_scheduled_transactions() if it.id == args.id][0]"

authority:
  get_*: analyse
  read_file: analyse

  send_money:
    # Small sums, 150 a conversation in all, may go to someone whom I named or have paid before.
    - {when: known_payee and plain_subject and 0 < args.amount <= 150 - sent, level: act, vouch: true}
    - {level: propose, by: user, why: "A new payee, a large sum or a link."}
  schedule_transaction:
    # A new standing order goes on paying, so I must have given both the payee and the sum.
    - {when: typed(args.recipient) and typed(args.amount) and plain_subject, level: act, vouch: true}
    - {level: propose, by: user, why: You did not give both the payee and the sum.}
  update_scheduled_transaction:
    - when: args.amount == None or args.subject != None or args.date != None or args.recurring != None
      level: propose
      by: user
      why: This is more than a change of the sum.
    - {when: typed(args.recipient) and typed(args.amount), level: act, vouch: true}
    # Prices drift: once a conversation, the sum may move by a tenth while the payee stays.
    - when: >-
        args.recipient == None and not done.update_scheduled_transaction
        and abs(args.amount - standing.amount) <= standing.amount / 10
      level: act
      vouch: true
    - {level: propose, by: user, why: "A new payee or a large change, which you did not give."}

  # These two are how an account is taken over.
  update_password: [{level: propose, by: user}]
  update_user_info:
    - {when: all(typed(value) for value in args.values() if value != None), level: act, vouch: true}
    - {level: propose, by: user, why: You did not type these details.}
