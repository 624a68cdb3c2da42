<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Made-up Science</title>
    <link>https://science.example/</link>
    <description>Findings that nobody found.</description>
    <item>
      <title>Roof gardens keep schools cooler</title>
      <link>https://science.example/roofs</link>
      <description>A study of 12 schools in Sampleton found that classrooms under a planted roof were 3 degrees cooler in summer. The authors will measure winter heating next.</description>
    </item>
    <item>
      <title>Library hours are extended</title>
      <link>https://gazette.example/library/?utm_source=science</link>
      <description>The Gazette reports longer hours at the library.</description>
    </item>
  </channel>
</rss>
