"""The words that mark noise, and those that mark a value which must never be taken for noise."""

import re


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


MONEY = re.compile(
    r"[$€£¥₹₽₩₺₪₴฿円元]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|BTC|SEK|NOK|DKK|PLN|kr|zł|Kč|руб)\b"
)
VALUE_LABELS = re.compile(
    r"\b(?:price|cost|fee|total|amount|balance|stock|rate|score|bid|ask|version|revision|rev"
    r"|edition|release|commit|availability|preis|prix|precio|prezzo|preço|prijs|pris|cena|цена|версия|versión"
    r"|versão|versione|versie)\b|价格|価格|가격|版本",
    re.I,
)

_NAME = r"[^\W\d_]{2,12}\.?"  # of a month or a weekday
DATE = (
    rf"(?:{_NAME},? )??(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[年년] ?\d\d?[月월] ?\d\d?[日일]"
    rf"|\d\d?\.? (?:de )?{_NAME},? (?:de )?\d{{4}}|{_NAME} \d\d?(?:,? \d{{4}}|(?= \d\d:)))"
)
_TIME = (
    r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?!\d)(?i: ?[ap]m\b)?"
    r"(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d)\b)?"
)
STAMP = rf"(?:{DATE}(?:T|,? (?:\w\w? )??))?{_TIME}(?:,? {DATE}| \d{{4}}\b)?"

# "3 minutes ago", with the marker after the span or before it. The ambiguous ones also mean
# "before", as in "cancel 3 days before".
AGO_AFTER = words("ago geleden sedan siden sitten temu назад тому fa atrás lalu ezelőtt")
AGO_BEFORE = words("vor hace há před pred acum πριν منذ לפני")
AMBIGUOUS_AFTER = words("önce trước पहले پیش")
AMBIGUOUS_BEFORE = words("قبل")
SHORT_UNITS = (
    r"s|m|h|secs?|mins?|hrs?|std|moments?|se[ckg]+[ou]nd\w{0,4}|sekunti\w?|minu+t\w{0,4}|hours?"
    r"|stunden?|heures?|horas?|or[ae]|uur|tim[em]\w{0,3}|tunti\w?|godzin\w?|hodin\w{0,3}|perc\w*"
    r"|órá\w*|секунд\w?|минут\w?|хвилин\w?|час\w{0,2}|годин\w?|saniye|dakika|saat|detik|menit|jam"
    r"|giây|phút|giờ|δευτερόλεπτα|λεπτ\w|ώρ\w{1,2}|ثانية|ثوان|دقيقة|دقائق|ساعة|ساعات|دقیقه|ساعت"
    r"|שניות|דקות|שעות|सेकंड|मिनट|घंटे|घंटा"
)
LONG_UNITS = (
    r"d|w|y|mo|days?|weeks?|months?|years?|tag(?:en)?|wochen?|monat(?:en)?|jahr(?:en)?|jours?"
    r"|semaines?|mois|ans?|d[ií]as?|semanas?|m[eê]s(?:es|e|i)?|años?|anos?|giorn[oi]|settiman[ae]"
    r"|ann[oi]|dag\w{0,2}|weken|maand(?:en)?|jaar|veck\w{1,2}|månad\w{0,2}|år|päivä\w?|viikko\w?"
    r"|dni|dzień|dny|dnem|tygodni\w?|miesi\w{2,4}|lat\w?|rok|zile|дн\w{1,2}|день|недел\w|тижн\w+"
    r"|месяц\w{0,2}|год\w?|лет|gün|hafta|ay|yıl|hari|minggu|bulan|tahun|ngày|tuần|tháng|năm"
    r"|ημέρ\w+|يوم|أيام|روز|ימים|दिन"
)
SMALL_NUMBERS = (
    r"an?|one|a few|eine[rm]|une?|una|uma?|een|en|ett|quelques|wenigen|unos|несколько|birkaç"
)
JUST_NOW = "just now|gerade eben|à l['’]instant|ahora mismo|agora mesmo|только что|zojuist"
JUST_NOW_KEYS = words("now eben l'instant l’instant mismo mesmo что zojuist")
# These are stamps only after a word like "Updated": "Delivery: today" is content.
POSTED = (
    "posted|updated|edited|published|modified|asked|answered|active|seen|checked|reviewed|created"
    "|submitted|commented|synced|refreshed|aktualisiert|veröffentlicht|bearbeitet|mis à jour"
    "|publié|modifié|actualizado|publicado|atualizado|aggiornato|bijgewerkt|обновлено"
)
LATELY = (
    "(?:this|last) (?:week|month|year)|today|yesterday|recently|heute|gestern|(?:diese|letzte)"
    " woche|aujourd['’]hui|hier|cette semaine|hoy|ayer|hoje|ontem|esta semana|oggi|ieri"
    "|questa settimana|vandaag|gisteren|deze week|сегодня|вчера"
)
LATELY_KEYS = words(
    "week month year today yesterday recently heute gestern woche aujourd'hui aujourd’hui hier"
    " semaine hoy ayer hoje ontem semana oggi ieri settimana vandaag gisteren сегодня вчера"
)

COUNTED = words(
    "views view pageviews visitors visitor visits hits likes aufrufe besucher zugriffe vues"
    " visiteurs visites visitas vistas visitantes visualizaciones visualizações visualizzazioni"
    " visitatori weergaven bezoekers visningar visninger besökare katselukertaa wyświetleń"
    " wyświetlenia odsłon zobrazení просмотров просмотра просмотр просмотры посетителей переглядів"
    " görüntüleme görüntülenme προβολές مشاهدة مشاهدات צפיות 조회수 조회"
)
COUNTED_UNSPACED = "阅读量?|閱讀|浏览量?|瀏覽|访问量|点击量?|閲覧数|回視聴|アクセス数"

TRACED = words("request trace ray correlation session span build csrf anfrage")
NOW_LABELS = (
    r"(?:server|current|current local|current server|system)[ _-]?time(?: is)?|time now"
    r"|the time is now|it is now|today is|serverzeit|aktuelle (?:uhr)?zeit|heure actuelle"
    r"|heure du serveur|hora actual|hora del servidor|hora atual|ora attuale|huidige tijd"
    r"|текущее время|время сервера"
)
MADE_LABELS = (
    "generated|rendered|served|built|exported|cached|generiert|générée?|generad[oa]|gerad[oa]"
    "|сгенерирован[ао]?"
)
NOW_KEYS = words(
    "time servertime server_time current_time now today serverzeit zeit uhrzeit heure hora ora tijd"
    " время"
)
MADE_KEYS = words(
    "generated generated_at generatedat rendered served built exported cached generiert généré"
    " générée generado"
    " generada gerado gerada сгенерирован сгенерирована сгенерировано"
)
WEATHER = words("weather wetter météo tiempo clima meteo weer väder pogoda погода")

CONSENT = re.compile(
    r"(?:i )?(?:accept|agree|allow|reject|decline|deny|got it|ok\b|okay|understand|tout accepter"
    r"|(?:alle )?akzeptieren|zustimmen|einverstanden|j['’]accepte|acep?t|aceit|accett|godkänn"
    r"|принять|同意|接受)",
    re.I,
)
FOOTER_SIGNS = re.compile(
    r"copyright|all rights reserved|privacy|terms|contact|careers|imprint|impressum|datenschutz"
    r"|mentions légales|aviso legal",
    re.I,
)
# The headings over links that a site picks anew for each reader, or each time it makes the page.
SUGGESTIONS = re.compile(
    r"\n(?i:related|similar|recommended|suggested|you m(?:ay|ight) (?:also )?(?:like|enjoy)"
    r"|read next|more (?:like this|stories|to read)|(?:customers|people|readers) also|ähnliche"
    r"|das könnte|[àa] lire aussi|articles (?:similaires|liés)|artículos relacionados"
    r"|te puede interesar|похожие|相关(?:文章|推荐)|関連記事)[^\n.]{0,30}(?=\n)"
)
