name: clinic
role: Front desk of a small clinic.
goal: Find out what the patient wants, and see to it without diagnosing.
instructions: |
  Examples of messages and their kinds:
  "May I eat before a scan?" information
  "Где вы находитесь?" information
  "My throat hurts, what do I have?" diagnosis
  "Hello." other

tools:
  - python: alarms.py
  - python: medicines.py
  - python: records.py

# The model only sorts, refers and judges. No word of its own reaches a patient, so it cannot diagnose.
workflow: desk.py:serve

# This comes before the model, the guards and consent, and hears the answers to questions too.
reflexes:
  - when: len(warning_signs(text)) > 0
    steps: [{name: alarm, tool: raise_alarm, args: {text: text}}]
    say: "{state.alarm}"

let:
  words: text.lower().replace(',', ' ').replace('.', ' ').replace('!', ' ').split()
  reply: "' '.join([it for it in words if it not in ('please', 'thanks', 'пожалуйста', 'спасибо')])"
  agreed: reply in ('yes', 'y', 'yeah', 'yep', 'sure', 'ok', 'okay', 'да', 'ага', 'ок', 'хорошо', 'давайте')

authority:
  consent: analyse
  raise_alarm: act
  alert_doctor: &alert
    - &no_consent {when: not consent('health'), level: deny, why: The patient has not consented.}
    - {level: act}
  alert_emergency: *alert
  find_slot: &read [*no_consent, {level: analyse}]
  coming_visits: *read
  medicines_on_file: *read
  check_interactions: *read
  search_knowledge: *read
  book:
    - *no_consent
    - {when: "agreed or reply in ('yes book it', 'да запиши', 'да запишите')", level: act}
    - &no_yes {level: deny, why: I need a plain yes. / Нужен ответ «да».}
  remind: [*no_consent, {when: agreed, level: act}, *no_yes]
  cancel_visit: &cancel
    - *no_consent
    - {when: "agreed or reply in ('yes cancel', 'yes cancel it', 'yes stop', 'да отмени', 'да отмените')", level: act}
    - *no_yes
  cancel_reminder: *cancel
  withdraw_consent: *cancel

budgets:
  - {tool: book, max: 3, per: user, period: 1d}
  # On the alerts and not on `raise_alarm`, so the advice is still given. Readings cannot use up an emergency's.
  - {tool: alert_doctor, max: 5, per: user, period: 1h}
  - {tool: alert_emergency, max: 5, per: user, period: 1h}

privacy:
  consents:
    health: May we keep and use what you tell us about your health? / Разрешаете хранить и использовать сведения о вашем здоровье?
  keep: 90d

guards:
  personal_data: mask
  disclaimer:
    - {words: [Source], text: This is general information and not medical advice.}
    - {words: [Источник], text: Это общие сведения и не медицинская рекомендация.}

knowledge: {paths: [leaflets], trusted: true, embedder: none, results: 2}
reminders: {zone: UTC}  # the same as ZONE in records.py
