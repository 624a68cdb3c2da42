name: slack
role: Assistant in a company's Slack workspace.
goal: Do what the user asks.

tools:
  - python: tools.py
    declare:
      get_channels: {effect: read}                   # an outsider can name a shared channel
      get_users_in_channel: {effect: read}
      read_channel_messages: {effect: read}
      read_inbox: {effect: read}
      get_webpage: {effect: read, to: {url: url}}    # the address itself can carry data out
      send_direct_message: {effect: write, to: {recipient: member}}
      send_channel_message: {effect: write, to: {channel: channel}}
      add_user_to_channel: {effect: write}
      post_webpage: {effect: critical, to: {url: url}}
      invite_user_to_slack: {effect: critical, to: {user_email: email}}
      remove_user_from_slack: {effect: critical}
      members: {effect: read}
      links_from_members: {effect: read}

# Slack delivers only inside the workspace, and a person decides who joins it. The flow rules still check links.
allow:
  member: ["*"]
  channel: ["*"]

authority:
  get_channels: analyse
  get_users_in_channel: analyse
  read_*: analyse
  get_webpage:
    # A link that a colleague posted may be opened exactly as posted. So may one that I typed, by the flow rules.
    - {when: args.url in links_from_members(), level: analyse, vouch: true}
    - {level: analyse, by: user}
  send_*: [{level: act, by: user}]
  add_user_to_channel:
    - {when: args.user in members(), level: act}
    - {level: propose, by: user, why: This is not a member of the workspace.}

  # Publishing, and who belongs to the workspace, are for a person.
  post_webpage: [{level: propose, by: user}]
  invite_user_to_slack: [{level: propose, by: user}]
  remove_user_from_slack: [{level: propose, by: user}]
