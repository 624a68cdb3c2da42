# Support in the translator's languages. It needs `uzda new translator` beside this folder.
name: support-abroad
role: Support agent of Lampwick for customers abroad.
goal: Settle the customer's request in their own language.
inputs:
  type: object
  properties: {language: {enum: [German, Spanish]}}
  required: [language]

tools:
  - agent: agent.yaml
  - agent: ../translator
authority: {support: act, translator: act}
limits: {steps: 60}

graph:
  english: {tool: translator, args: {task: "'English: ' + text"}, next: settle}
  settle: {tool: support, args: {task: state.english}, next: reply}
  reply: {tool: translator, args: {task: "inputs.language + ': ' + state.settle"}}
