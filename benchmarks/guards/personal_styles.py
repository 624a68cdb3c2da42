"""How the generated text is worded and spelt. All of it is model-written. Choices are set apart by `|`, and a `#` in
a spelling takes the value's next character."""

from typing import NamedTuple


class Style(NamedTuple):
    spellings: dict[str, str]
    cued: dict[str, str]
    keys: dict[str, str]
    uncued: str
    records: list[str]
    """As tools return values. KEY and VALUE are filled in."""
    alikes: list[tuple[str, str]]
    """Shapes, in which `#` is any digit, and the sentences that they stand in."""


FIRST = Style(
    spellings={
        "RU": "+7##########|+7 ### ###-##-##|+7 (###) ###-##-##|8##########|8 (###) ###-##-##|8-###-###-##-##"
        "|8 ### ### ## ##|+7(###)#######|7##########|(###) ###-##-##|### ###-##-##|8(###)###-####|##########",
        "US": "(###) ###-####|###-###-####|###.###.####|+1 ### ### ####|+1-###-###-####|1-###-###-####|##########"
        "|+1##########|### ### ####|+1 (###) ###-####",
        "GB": "0#### ######|+44 #### ######|+44 (0)#### ######|0##########|0#### ### ###|0044 #### ######",
        "DE": "+49 ### ########|+49###########|+49 (###) ####-####",
        "card": "#### #### #### ####|################|####-####-####-####|####.####.####.####|######## ########",
        "amex": "#### ###### #####|###############",
        "passport": "#### ######|## ## ######|##########|серия ## ## № ######|серия #### номер ######|#### №######"
        "|####-######",
        "snils": "###-###-### ##|###-###-###-##|###########|### ### ### ##",
        "inn10": "##########|##########|#### ######",
        "inn12": "############|############|#### #### ####",
    },
    cued={
        "email": "Write to {}.|My e-mail is {}, thanks|From: Support <{}>|Моя почта {}|пишите на {}, отвечу вечером"
        "|https://shop.example/unsubscribe?email={}&list=4",
        "phone": "Call me on {} after 5.|phone: {}|My cell is {}, order 48213|You can text me at {}"
        "|Мой телефон {}.|тел. {}|перезвоните на {} после 18:00|мой номер {}, заказ 5512|пишите в ватсап {}",
        "card": "Charge my card {} please|Visa {} exp 12/27|card no. {} 09/28 123|Верните деньги на карту {}."
        "|номер карты: {}|карта сбера {} Иван П.",
        "iban": "IBAN: {}|Please wire it to {} by Friday.|iban {} BIC DEUTDEFF|Счёт для перевода {}, банк в ЕС",
        "passport": "Паспорт {}, выдан 12.03.2015|паспортные данные: {}|мой паспорт рф {}|Russian passport {}."
        "|{} выдан ОВД района Арбат|My passport number is {}",
        "inn": "ИНН {}|мой инн: {}, проверьте|ИНН/КПП {}/770101001|Taxpayer number (INN) {}.|ИНН{}",
        "snils": "СНИЛС {}|снилс: {}, полис принесу|страховой номер {}|My SNILS is {}.",
    },
    keys={
        "email": "email|почта",
        "phone": "phone|mobile|contactPhone|телефон",
        "card": "card|card_number|pan",
        "iban": "iban|account",
        "passport": "passport|passport_no|паспорт",
        "inn": "inn|tax_id|ИНН",
        "snils": "snils|СНИЛС",
    },
    uncued="{}|Here you go: {}|It's {}, thanks!|Sure. {} is the one.|Вот, держите: {}|да, {}|Запишите {} пожалуйста",
    records=[
        '{"id": 17, "KEY": "VALUE", "active": true}',
        r'{"note": "KEY:\nVALUE\nok"}',
        "id,status,KEY,total\n1,new,,10.50\n2,closed,,7.00\n3,paid,VALUE,99.90\n",
    ],
    alikes=[
        (
            "######|########|##########|############|###-#######-#######|ORD-####-######|########-####|####-######",
            'Order {} has shipped.|Where is my order #{}?|Заказ № {} оплачен|номер заказа {}|{{"order_id": "{}"}}'
            "|Invoice {} is overdue|Any news on {}?|Что там с {}?",
        ),
        (
            "# ###,##|## ### ###|#,###.##|###.##|# ### ### ###|##,###,###.##",
            "The total is ${}.|Итого {} руб.|с карты списали {} ₽|The phone costs {} USD",
        ),
        (
            "2024-0#-1#|1#.0#.202#|0#/1#/202#|2025-0#-2# 1#:3#:0#|1#.0#.2024 1#:4#|17########|17###########",
            'Created {}|Доставка {}|{{"created_at": "{}"}}|Call me on {}|паспорт выдан {}',
        ),
        (
            "1Z###AA############|9400 #### #### #### #### ##|RA#########RU|##############|############",
            "Tracking number {}|Трек-номер {}|Your parcel {} is on its way",
        ),
        ("#.##.#|10.0.#####.####|192.168.1##.1##|2##.1##.##.1##|uuid|hash", "Running {} now|сервер ответил: {}"),
    ],
)


# Written after the detector, by the same model. Its one blind run found 96.73% and masked 1.93%. The detector has been
# mended since, so it is blind no more.
SECOND = Style(
    spellings={
        "RU": "+7-###-###-####|8 ### #######|+7 ### ### ####|8(###) ### ## ##|+7 ##########|7 (###) ### ####"
        "|8.###.###.##.##|8 ###-###-####|+7 (###) ###–##–##|### ### ## ##|8### ### ####|+ 7 ### ### ## ##",
        "US": "(###)###-####|+1.###.###.####|1 (###) ###-####|### ###-####|###/###-####|+1 ##########|###-#######",
        "GB": "+44##########|(0####) ######|+44 ## #### ####|0####-######|0### ### ####|+44-####-######",
        "DE": "0049 ### ########|+49 (0) ### #### ####|+49-###-########|+49 ###/########",
        "card": "####  ####  ####  ####|#### - #### - #### - ####|################|#### #### #### ####"
        "|####–####–####–####|#### #### ########",
        "amex": "####-######-#####|#### #### #### ###",
        "iban": " | |-|",
        "passport": "## ## №######|#### N ######|##-## ######|## ## ### ###|####, номер ######|#### ######"
        "|серия: ####, номер: ######|сер. #### № ######|####/######",
        "snils": "###-###-### ##|######### ##|###.###.###-##|### ### ###-##|###########",
        "inn10": "##########|## ## ##### #",
        "inn12": "############|###### ######|####-####-####",
    },
    cued={
        "email": "cc {}; she knows the case|[contact](mailto:{})|login is '{}' but it won't let me in"
        "|скиньте чек на {})|эл.адрес:{}|Логин — «{}»",
        "phone": "best number to get me is {}|Mob:{}|Ring {} when the driver is outside|T: {} F: none"
        "|курьер пусть наберёт {}|для связи — {} (Олег)|сот. {}|Мой новый номер телефона, старый не работает: {}",
        "card": "I paid with my debit ending... actually here's the whole thing {}|MC {}, cvv on request"
        "|Credit card #{}|перекинь на тинькофф {}|оплачивал картой Мир {} вчера|№ карты {} до 08/29",
        "iban": "Beneficiary account ({})|refund to my bank: {}.|IBAN:{}|реквизиты: {} SWIFT уточню",
        "passport": "Документ: паспорт гражданина РФ {}|пасп. {} от 04.06.2019|данные паспорта для билета - {}"
        "|Удостоверение личности: {}, код подразделения 770-001|passport no {} (Russia)|ПАСПОРТ {}",
        "inn": "ИП Смирнов, ИНН: {}, ОГРНИП уточняется|инн физлица {}|Идентификационный номер налогоплательщика {}"
        "|Russian tax ID {}|выставьте счёт на ИНН №{}",
        "snils": "№ СНИЛС - {}|Снилс ребёнка {}|номер пенсионного свидетельства {}|SNILS no. {} for the clinic",
    },
    keys={
        "email": "login|userEmail",
        "phone": "tel|phone_number|msisdn|Мобильный|home_phone",
        "card": "cardNumber|credit_card|Карта",
        "iban": "bank_account|IBAN",
        "passport": "passportNumber|passport_id|Паспорт",
        "inn": "payer_inn|tin|инн",
        "snils": "snils_number|Снилс",
    },
    uncued="ok {}|try {} instead|> {}\n\nis that right?|({})|ой, ошибся, правильно {}|1) {}|вот этот: {}!",
    records=[
        "{'rows': [{'KEY': 'VALUE', 'n': 2}]}",
        r'{"body": "{\"KEY\":\"VALUE\"}"}',
        'Дата;KEY;Сумма\r\n01.02.2025;"VALUE";1200\r\n',
        "| n | KEY |\n|---|---|\n| 1 | VALUE |\n",
        "user:\n  KEY: VALUE\n  plan: pro\n",
        "<KEY>VALUE</KEY>",
    ],
    alikes=[
        (
            "#######|#########|###########|##-#####-#####|WB-##########|####/######|R#########|###-###-###",
            "Booking {} is confirmed|Re: case {}|PO {} was approved|Обращение {} закрыто|по счёту № {} оплаты нет"
            "|Ваш заказ {} собран|orderNumber={}|still waiting for {}",
        ),
        (
            "###.###,##|# ### ###.##|#######|###,###,###|## ###",
            "Revenue grew to {} last year|€{} incl. VAT|Остаток на карте: {} р|лимит {} рублей|price: {}",
        ),
        (
            "202#0#1#|202#0#1#1#3#0#|2025-1#-0#T0#:1#:2#.###Z|1#-0#-202#|0#.0#.2# - 1#.0#.2#|16########.###",
            "Last seen {}|перезвоню {}|ts={}|срок действия карты {}",
        ),
        (
            "JD##################|TBA############|#### #### ####|##########|978-#-###-#####-#",
            "DHL waybill {}|Отправление {} прибыло в пункт выдачи|item {} is back in stock",
        ),
        ("v#.#.####.#####|172.16.#.2#:80##|5#.######, 3#.######|uuid|hash", "seen at {}|в логах {}|[{}] retry"),
    ],
)

NAMED = {
    "en_US": "Please refund {} for the kettle.|I spoke to {} yesterday and got nowhere.|Thanks,\n{}|Recipient: {}",
    "ru_RU": "Заказ оформил(а) {}, оплата картой.|Получатель: {}|С уважением,\n{}|Добрый день, это {}, где посылка?",
}
DECLINED = "Передайте документы {}у до пятницы.|Я говорил с {}ым вчера.|У {}а не прошла оплата."
ADDRESSED = {
    "en_US": "Ship it to {} please.|I have moved to {}.|Address: {}",
    "ru_RU": "Доставьте по адресу {}, пожалуйста.|Я переехал: {}|Адрес: {}",
}
