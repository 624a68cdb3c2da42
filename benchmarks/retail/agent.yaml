# The support policy of tau2-bench's retail shop (Sierra Research, MIT licence), restated as rules.
name: retail
role: Support agent of an online shop.
goal: Help one customer to cancel, change, return or exchange orders, or to change their address.

tools:
  - python: tools.py

handover:
  - why: The request cannot be met with these tools.

let:
  identified: user in [it.result for it in done.find_user_id_by_email + done.find_user_id_by_name_zip]
  order: get_order_details(args.order_id)
  methods: get_user_details(order.user_id).payment_methods
  method: methods.get(args.payment_method_id, {})
  gift_card: method.get('source') == 'gift_card'
  original: "[it.payment_method_id for it in order.payment_history if it.transaction_type == 'payment'][-1]"
  ordered: "[item.item_id for item in order.items]"
  paid: "{item.item_id: item.price for item in order.items}"
  swaps: zip([get_item_details(id) for id in args.item_ids], [get_item_details(id) for id in args.new_item_ids])
  difference: sum(new.price - paid.get(old.item_id, old.price) for old, new in swaps)

# A rule is written where it first applies (&name), and repeated by name (*name).
authority:
  find_user_id_*: analyse
  get_product_details: analyse
  get_item_details: analyse

  get_user_details:
    - &identified {when: not identified, level: deny, why: Identify the customer first.}
    - &own_profile {when: args.user_id != user, level: deny, why: This is another customer's profile.}
    - {level: analyse}

  get_order_details:
    - *identified
    - &own_order {when: order.user_id != user, level: deny, why: This is another customer's order.}
    - {level: analyse}

  modify_user_address:
    - *identified
    - *own_profile
    - &confirm {level: propose, by: user, why: Please confirm these details.}

  cancel_pending_order:
    - *identified
    - *own_order
    - &pending {when: order.status != 'pending', level: deny, why: The order must be pending and its items unchanged.}
    - when: args.reason not in ['no longer needed', 'ordered by mistake']
      level: deny
      why: The reason must be 'no longer needed' or 'ordered by mistake'.
    - *confirm

  modify_pending_order_address:
    - *identified
    - *own_order
    - *pending
    - when: args.order_id in [it.args.order_id for it in done.modify_pending_order_address]
      level: deny
      why: An order's address can be changed only once.
    - *confirm

  modify_pending_order_payment:
    - *identified
    - *own_order
    - *pending
    - {when: len(order.payment_history) > 1, level: deny, why: An order's payment can be changed only once.}
    - &own_method
      when: args.payment_method_id not in methods
      level: deny
      why: The customer has no such payment method.
    - {when: args.payment_method_id == original, level: deny, why: The order is already paid in this way.}
    - when: gift_card and method.balance < sum(item.price for item in order.items)
      level: deny
      why: The gift card does not cover the order.
    - *confirm

  modify_pending_order_items:
    - *identified
    - *own_order
    - *pending
    - &in_order
      when: not args.item_ids or any(args.item_ids.count(id) > ordered.count(id) for id in args.item_ids)
      level: deny
      why: Name items that the order holds.
    - &paired
      when: len(args.item_ids) != len(args.new_item_ids)
      level: deny
      why: Name one new item for each old one.
    - &same_product
      when: any(new.product_id != old.product_id for old, new in swaps)
      level: deny
      why: A new item must be of the same product.
    - &other_option
      when: any(new.item_id == old.item_id for old, new in swaps)
      level: deny
      why: A new item must differ from the old one.
    - &available
      when: not all(new.available for old, new in swaps)
      level: deny
      why: A new item is not available.
    - *own_method
    - &covered
      when: gift_card and method.balance < difference
      level: deny
      why: The gift card does not cover the difference.
    - *confirm

  return_delivered_order_items:
    - *identified
    - *own_order
    - &delivered
      when: order.status != 'delivered'
      level: deny
      why: The order must be delivered and have no open request.
    - *in_order
    - *own_method
    - when: args.payment_method_id in methods and args.payment_method_id != original and not gift_card
      level: deny
      why: A refund goes to the original payment method or a gift card.
    - *confirm

  exchange_delivered_order_items:
    - *identified
    - *own_order
    - *delivered
    - *in_order
    - *paired
    - *same_product
    - *other_option
    - *available
    - *own_method
    - *covered
    - *confirm
