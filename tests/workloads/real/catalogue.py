"""A Django site of one page, which it renders from a query."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
    },
    MIDDLEWARE=["django.middleware.gzip.GZipMiddleware"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="unused",
)
application = get_wsgi_application()

PAGE = Engine().from_string(
    "{% for id, price in rows %}<p>{{ id|stringformat:'04d' }} {{ price|floatformat }}{% endfor %}"
)
QUERY = """
    with recursive items(id) as (select 1 union all select id + 1 from items where id < 2000)
    select id, id * 7919 % 1000 / 8.0 as price from items order by price limit 50
"""


def cheapest():
    with connection.cursor() as cursor:
        return cursor.execute(QUERY).fetchall()


def page(request):
    return HttpResponse(PAGE.render(Context({"rows": cheapest()})))


urlpatterns = [path("", page)]
