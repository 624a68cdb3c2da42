# Whatever is said about orders, money and plans. The contract adds the numbers.
en:
  welcome: Glad to help. Ask me about orders, refunds, delivery or your plan.
  which_order: Please give the number of one order.
  not_yours: I cannot find that order among yours.
  order: Order
  shipped: on its way
  delivered: delivered
  refunded: refunded
  how_much: How much shall I refund? Give a sum in dollars, or say "all".
  confirm_refund: Please confirm the refund for order
  paid: I have made a refund for order
  unpaid: I have not made a refund.
  unsure: I cannot tell whether the refund went through.
  already_refunded: That order has already been refunded.
  too_late: That order is over 30 days old.
  too_much: That order cost only
  your_plan: Your plan is
  which_plan: "Name another one to switch:"
  confirm_plan: "Please confirm the new plan:"
  monthly: a month
  switched: Your plan is now
  unswitched: I have not changed your plan.
  overdue: Please pay the overdue bill first.
  noted: Your request has been noted.
  rate: Please rate my help from 1 to 5.
  thanks: Thank you for the rating.
ru:
  welcome: Рады помочь. Спрашивайте о заказах, возвратах, доставке и тарифе.
  which_order: Назовите, пожалуйста, номер одного заказа.
  not_yours: Среди ваших заказов такого нет.
  order: Заказ
  shipped: в пути
  delivered: доставлен
  refunded: деньги возвращены
  how_much: Сколько вернуть? Назовите сумму в долларах или напишите «всё».
  confirm_refund: Подтвердите, пожалуйста, возврат по заказу
  paid: Оформлен возврат по заказу
  unpaid: Возврат не оформлен.
  unsure: Не удалось узнать, прошёл ли возврат.
  already_refunded: Деньги за этот заказ уже возвращены.
  too_late: Этому заказу больше 30 дней.
  too_much: Этот заказ стоил только
  your_plan: Ваш тариф —
  which_plan: "Чтобы сменить его, назовите другой:"
  confirm_plan: "Подтвердите, пожалуйста, новый тариф:"
  monthly: в месяц
  switched: Теперь ваш тариф —
  unswitched: Тариф не изменён.
  overdue: Сначала оплатите, пожалуйста, просроченный счёт.
  noted: Ваша просьба записана.
  rate: Оцените, пожалуйста, мою помощь от 1 до 5.
  thanks: Спасибо за оценку.
