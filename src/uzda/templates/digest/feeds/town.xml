<?xml version="1.0" encoding="UTF-8"?>
<!-- Made up. Stories without a date count as fresh, so that the sample never goes stale. -->
<rss version="2.0">
  <channel>
    <title>Sampleton Gazette</title>
    <link>https://gazette.example/</link>
    <description>News of a town that does not exist.</description>
    <item>
      <title>The library will stay open late</title>
      <link>https://gazette.example/library</link>
      <description><![CDATA[<p>From next month the library closes at <b>22:00</b> on weekdays. Students had asked for a quiet place to work, and 1,400 people signed their petition.</p>]]></description>
    </item>
    <item>
      <title>В Образцове открыли новый мост</title>
      <link>https://gazette.example/most</link>
      <description>Пешеходный мост длиной 120 метров соединил вокзал и парк. Его строили два года. Дорога до центра стала короче на 15 минут.</description>
    </item>
    <item>
      <title>The old ferry makes its last trip</title>
      <link>https://gazette.example/ferry</link>
      <pubDate>Mon, 06 Jan 2020 09:00:00 GMT</pubDate>
      <description>The ferry is retired after 40 years.</description>
    </item>
  </channel>
</rss>
