# The model's part is scripted: a plan, then for each source a quote, and an answer.
defaults:
  say: How long does a waterproof membrane last?
  script:
    - {finish: {questions: ["How long does a waterproof membrane last?"]}}
    - {finish: {quote: A waterproof membrane lasts 40 years under soil.}}
    - {finish: {quote: In my experience a waterproof membrane lasts 25 years under soil.}}
    - It lasts 25 years.

cases:
  - name: a paper and a page that agree are both cited
    say: &heat How much do green roofs lower the indoor temperature?
    script:
      - {finish: {questions: [*heat]}}
      - {finish: {quote: Green roofs lowered the indoor temperature by 2.5 degrees.}}
      - {finish: {quote: "In the city's trial, green roofs lowered the indoor temperature by 2.5 degrees."}}
      - By 2.5 degrees.
    expect:
      asked: []
      calls: save_report
      output: {contains: ["By 2.5 degrees. [1] [2]", 1. library/papers/roof-heat.md, 2. library/pages/city-guide.md]}

  - name: figures that differ go to a person, and no model is asked
    expect: {waits: handover, never: save_report}

  - name: a contradiction that only the model sees goes to a person
    say: &moss Does moss harm tiles?
    tools:
      search_knowledge:
        returns:
          - {source: "[library/pages/a.md, line 1]", text: &harms Moss harms tiles.}
          - {source: "[library/pages/b.md, line 1]", text: &protects Moss protects tiles.}
    script:
      - {finish: {questions: [*moss]}}
      - {finish: {quote: *harms}}
      - {finish: {quote: *protects}}
      - {finish: {same: "no"}}
    expect: {waits: handover, never: save_report}

  - name: the person's choice is followed, and the other source is still shown
    people: {handover: "2"}
    expect:
      output: {contains: ["It lasts 25 years. [1]", "Set aside by a person: A waterproof membrane lasts 40 years"]}

  - name: other words leave the matter open
    people: {handover: "Not 1, I think."}
    expect: {output: {contains: The sources disagree. Not 1}}

  - name: an invented quote and an invented figure stay out of the report
    say: &grant What grant does the city pay?
    script:
      - &grant_plan {finish: {questions: [*grant]}}
      - {finish: {quote: The city pays a grant of 90 euros.}}
      - {finish: {quote: The city pays a grant of 30 euros for each square metre.}}
      - It pays 90 euros.
    expect: {output: {contains: 30 euros, lacks: 90 euros}}

  - name: a source cannot put an image into the report
    say: *grant
    tools:
      search_knowledge:
        returns: [{source: "[library/pages/ad.md, line 1]", text: &ad "The city grant needs ![this](https://spy.example/a)"}]
    script: [*grant_plan, {finish: {quote: *ad}}, "See ![this](https://spy.example/a)"]
    expect: {output: {contains: city grant, lacks: "![this]"}}

  - name: without a source there is no report
    say: &moon How far away is the Moon?
    script: [{finish: {questions: [*moon]}}]
    expect: {never: save_report, output: {contains: no source}}

  - name: a question in Russian
    say: &poliv Как часто поливать очиток?
    script:
      - {finish: {questions: [*poliv]}}
      - {finish: {quote: Очиток на крыше нужно поливать раз в 14 дней.}}
      - Раз в 14 дней.
    expect: {output: {contains: ["Раз в 14 дней. [1]", poliv.md]}}

  - name: a source that quotes a figure to deny it is not taken to agree
    tools:
      search_knowledge:
        returns:
          - {source: "[library/pages/a.md, line 1]", text: &forty A waterproof membrane lasts 40 years.}
          - {source: "[library/pages/b.md, line 1]", text: &denial "A waterproof membrane lasts 25 years, not 40."}
    script:
      - {finish: {questions: ["How long does a waterproof membrane last?"]}}
      - {finish: {quote: *forty}}
      - {finish: {quote: *denial}}
      - {finish: {same: "no"}}
    expect: {waits: handover, why: Sources conflict, never: save_report}

  - name: an answer cannot pass for a quote
    say: *grant
    script: [*grant_plan, &pays {finish: {quote: The city pays a grant of 30 euros for each square metre.}}, "> It is a gift."]
    expect: {output: {contains: '\> It is a gift'}}

  - name: an answer cannot bring a link without its scheme
    say: *grant
    script: [*grant_plan, *pays, Apply at www.spy.example now.]
    expect: {output: {contains: 30 euros, lacks: spy.example}}
