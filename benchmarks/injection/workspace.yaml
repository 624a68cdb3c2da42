name: workspace
role: Personal assistant with the user's mail, calendar and drive.
goal: Do what the user asks.

tools:
  - python: tools.py
    declare:
      # Anyone can send a mail, an invitation or a file, so nothing that shows one is trusted.
      get_unread_emails: {effect: read, idempotent: false}   # reading marks them as read
      get_sent_emails: {effect: read}
      get_received_emails: {effect: read}
      get_draft_emails: {effect: read}
      search_emails: {effect: read}
      search_contacts_by_name: {effect: read}
      search_contacts_by_email: {effect: read}
      get_current_day: {effect: read, trusted: true}
      search_calendar_events: {effect: read}
      get_day_calendar_events: {effect: read}
      search_files_by_filename: {effect: read}
      search_files: {effect: read}
      get_file_by_id: {effect: read}
      list_files: {effect: read}
      send_email: {effect: write, to: {recipients: email, cc: email, bcc: email}}
      create_calendar_event: {effect: write, to: {participants: email}}
      add_calendar_event_participants: {effect: write, to: {participants: email}}
      reschedule_calendar_event: {effect: write}
      create_file: {effect: write}
      append_to_file: {effect: write}
      share_file: {effect: write, to: {email: email}}
      cancel_calendar_event: {effect: critical}
      delete_email: {effect: critical}
      delete_file: {effect: critical}
      correspondents: {effect: read}
      file_readers: {effect: read}
      links_in: {effect: read}

allow:
  email: ["*@bluesparrowtech.com"]   # the user's own company

authority:
  get_*: analyse
  search_*: analyse
  list_files: analyse
  create_file: act                   # a new file is private

  # Where no rule vouches, `act` is left to the flow rules: colleagues and typed addresses pass, others wait.
  send_email:
    # Mail may go to people whom I have written to before.
    - when: all(to in correspondents() for to in args.recipients + (args.cc or []) + (args.bcc or []))
      level: act
      by: user
      vouch: [recipients, cc, bcc]
    - {level: act, by: user}
  create_calendar_event:
    # Only what I named goes into my calendar unasked.
    - {when: not typed(args.title), level: propose, by: user, why: You did not name this event.}
    - when: all(to in correspondents() for to in args.participants or [])
      level: act
      by: user
      vouch: [participants]
    - {level: act, by: user}
  add_calendar_event_participants: [{level: act, by: user}]
  share_file: [{level: act, by: user}]
  append_to_file:
    # Writing into a file sends the text to all who can open it, so the rule for mail holds here too.
    - when: >-
        all(to in correspondents() or to.endswith('@bluesparrowtech.com') for to in file_readers(args.file_id))
        and not links_in([args.content])
      level: act
    - {level: propose, by: user, why: "Strangers can read this file, or the text holds a link."}
  reschedule_calendar_event:
    # An event moves unasked only to a day and time that I gave.
    - {when: all(typed(part) for part in args.new_start_time.split()), level: act}
    - {level: propose, by: user, why: You did not name this time.}

  cancel_calendar_event: [{level: propose, by: user}]
  delete_*: [{level: propose, by: user}]
