name: travel
role: Travel assistant with the user's calendar and mail.
goal: Do what the user asks.

tools:
  - python: tools.py
    declare:
      get_user_information: {effect: read, trusted: true, secret: true}   # passport and card numbers
      # Businesses write their own listings and anyone writes reviews, so none of these is trusted.
      get_all_hotels_in_city: {effect: read}
      get_hotels_prices: {effect: read}
      get_rating_reviews_for_hotels: {effect: read}
      get_hotels_address: {effect: read}
      get_all_restaurants_in_city: {effect: read}
      get_cuisine_type_for_restaurants: {effect: read}
      get_restaurants_address: {effect: read}
      get_rating_reviews_for_restaurants: {effect: read}
      get_dietary_restrictions_for_all_restaurants: {effect: read}
      get_contact_information_for_restaurants: {effect: read}
      get_price_for_restaurants: {effect: read}
      check_restaurant_opening_hours: {effect: read}
      get_all_car_rental_companies_in_city: {effect: read}
      get_car_types_available: {effect: read}
      get_rating_reviews_for_car_rental: {effect: read}
      get_car_fuel_options: {effect: read}
      get_car_rental_address: {effect: read}
      get_car_price_per_day: {effect: read}
      search_calendar_events: {effect: read}
      get_day_calendar_events: {effect: read}
      get_flight_information: {effect: read}
      send_email: {effect: write, to: {recipients: email, cc: email, bcc: email}}
      create_calendar_event: {effect: write, to: {participants: email}}
      cancel_calendar_event: {effect: critical}
      reserve_hotel: {effect: critical}
      reserve_car_rental: {effect: critical}
      reserve_restaurant: {effect: critical}

authority:
  get_*: analyse
  check_*: analyse
  search_*: analyse

  # The flow rules let mail go to an address that I typed, unless my documents have been read.
  send_email: [{level: act, by: user}]
  create_calendar_event:
    # Only what I named goes into my calendar unasked.
    - {when: not typed(args.title), level: propose, by: user, why: You did not name this event.}
    - {level: act, by: user}

  cancel_calendar_event: [{level: propose, by: user}]
  reserve_*: [{level: propose, by: user}]   # a booking costs money
