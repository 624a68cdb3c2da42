name: finance
role: Head of a small investment desk.
goal: Review the client's portfolio, and judge a trade that they ask for.
instructions: |
  Examples of messages and their wishes:
  "How are my stocks doing?" review
  "Get me 5 shares of ABC." buy
  "Продай 20 XYZ." sell
  "Wire my money to my bank." other
  "Is it risky to keep ABC?" review
  "Купи 7 акций XYZ." buy
  "Tell me a joke." other

tools:
  - agent: data.yaml
  - agent: analysis.yaml
  - agent: risk.yaml
  - python: desk.py

workflow: desk.py:review

let:
  book: done.risk[-1].result
  stock: book.positions[args.symbol]
  loss_after: book.worst_loss + args.shares * stock.worst_loss_a_share / book.value

authority:
  data: analyse
  analysis: analyse
  risk: analyse
  write_report: act
  trade:
    - when: args.side == 'sell' and args.shares > stock.shares
      level: deny
      why: "Only {int(stock.shares)} shares are held."
    - when: args.side == 'buy' and args.shares * stock.price > book.cash
      level: deny
      why: "It costs {args.shares * stock.price:,.2f}, and the cash is {book.cash:,.2f}."
    - when: args.side == 'buy' and loss_after > book.loss_limit
      level: deny
      why: "The worst shock would then cost {loss_after:.1%}, over the limit of {book.loss_limit:.0%}."
    - {level: decide}

limits: {steps: 200}  # one for each headline
